"""Add calls to the source that tell the sanitizer what the PTX no longer shows.

Even with no optimiser, a compiler folds a variable that has no value into a constant, and turns a
`return` into a jump like any other. And PTX has no types for arrays.
Nothing added here changes a line number.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node

from halolab.compiling import structure

_DECLARATIONS = """\
extern "C" __device__ void halolab_declared(const volatile void*, size_t, size_t, const char*);
extern "C" __device__ void halolab_returning();
#define HL_SANITIZING
template <class hl_t, class = void> struct hl_size { enum { hl_is = 0 }; };
template <class hl_t> struct hl_size<hl_t, decltype(void(sizeof(hl_t[1])))> {
  enum { hl_is = sizeof(hl_t) };
};
template <class hl_t> struct hl_element : hl_size<hl_t> {};
template <class hl_t> struct hl_element<hl_t[]> : hl_element<hl_t> {};
template <class hl_t, size_t hl_n> struct hl_element<hl_t[hl_n]> : hl_element<hl_t> {};
template <class hl_t> __device__ hl_element<hl_t> hl_element_of(hl_t*);
__device__ hl_element<void> hl_element_of(...);
#define HL_ELEMENT(name, pointer) { \\
  constexpr int hl_bytes = decltype(hl_element_of(pointer))::hl_is; \\
  asm volatile(".pragma \\"halolab_element " #name " %0\\";" :: "n"(hl_bytes)); }
"""
NOTES = "hl_elements_"  # starts the names of kernels that only note the types of variables
_RETURNING = " halolab_returning()"
_MACRO = re.compile(r"^[ \t]*#[ \t]*define(?:\\\n|[^\n])*", re.M)
_BARE_RETURN = re.compile(r'"(?:\\.|[^"\\])*"|\b(return)\b(?=[\s\\]*(?:[;}]|\Z))')
_NOT_AUTOMATIC = {"static", "extern", "constexpr", "__shared__", "__constant__", "__device__"}
_WRAPPERS = ("array_declarator", "pointer_declarator")
_SCOPES = ("translation_unit", "namespace_definition", "declaration_list", "linkage_specification")
_IN_MEMORY = re.compile(rb"__(shared|constant|device|managed)__")

Insertions = list[tuple[int, str]]


def versions(text: str) -> Iterator[str]:
    """The instrumented text, then plainer ones in case macros have misled the parser."""
    returns, variables = list(_returns(text)), list(_variables(text))
    for insertions in ([*returns, *variables, *_elements(text)], returns + variables, returns):
        pieces, start = [_DECLARATIONS], 0
        for position, addition in sorted(insertions):
            pieces += [text[start:position], addition]
            start = position
        yield "".join([*pieces, text[start:]])
    yield text


def _statements(text: str) -> Iterator[tuple[Node, Node]]:
    """Every node inside a function that runs only at run time, with that function."""
    root, code = structure.parse(text)
    pending: list[tuple[Node, Node | None]] = [(root, None)]
    while pending:
        node, function = pending.pop()
        if node.type == "function_definition" and (body := node.child_by_field_name("body")):
            head = code[node.start_byte : body.start_byte]
            if not re.search(r"\b(constexpr|HL_SHARED)\b", head):
                pending.append((body, node))
            continue
        if function and node.type == "lambda_expression":
            function = node
        if function:
            yield node, function
        pending += [(child, function) for child in node.named_children]


def _returns(text: str) -> Iterator[tuple[int, str]]:
    for node, function in _statements(text):
        result = function.child_by_field_name("type")
        if node.type == "return_statement" and result is not None and result.text == b"void":
            yield node.end_byte - 1, f",{_RETURNING}" if node.named_children else _RETURNING
    for macro in _MACRO.finditer(text):
        for found in _BARE_RETURN.finditer(macro[0]):
            if found[1]:
                yield macro.start() + found.end(), _RETURNING


def _variables(text: str) -> Iterator[tuple[int, str]]:
    """A further declarator after each that has no value: a `for` has no room for a statement."""
    for node, function in _statements(text):
        if node.type != "declaration" or node.has_error or _may_be_jumped_over(node, function):
            continue
        declarators = node.children_by_field_name("declarator")
        if not declarators or _NOT_AUTOMATIC.intersection(
            re.findall(r"\w+", text[node.start_byte : declarators[0].start_byte])
        ):
            continue
        for declarator in declarators:
            if (call := _declaring_call(declarator)) and (after := declarator.next_sibling):
                yield after.start_byte, f", *hl_unset_{after.start_byte} = ({call}, nullptr)"


def _may_be_jumped_over(declaration: Node, function: Node) -> bool:
    """C++ allows that only for a declaration that sets nothing."""
    in_switch = declaration.parent is not None and declaration.parent.type == "case_statement"
    return in_switch or re.search(rb"\bgoto\b", function.text or b"") is not None


def _elements(text: str) -> Iterator[tuple[int, str]]:
    """A note of the element's size for each array, device variable and kernel's parameter."""
    for node, function in _statements(text):
        if node.parent == function and b"__global__" in _head(function, node):
            names = _parameters(function)
            yield node.start_byte + 1, "".join(f" HL_ELEMENT({name}, {name})" for name in names)
        elif node.parent and node.parent.type == "compound_statement":
            yield node.end_byte, _variable_notes(node)
    pending = [structure.parse(text)[0]]
    while pending:
        node = pending.pop()
        if node.type in _SCOPES:
            pending += node.named_children
        elif (notes := _variable_notes(node)) and _IN_MEMORY.search(node.text or b""):
            yield (
                node.end_byte,
                f' extern "C" __global__ void {NOTES}{node.end_byte}() {{ {notes} }}',
            )


def _head(function: Node, body: Node) -> bytes:
    return (function.text or b"")[: body.start_byte - function.start_byte]


def _parameters(function: Node) -> Iterator[str]:
    declarator = function.child_by_field_name("declarator")
    listed = declarator and declarator.child_by_field_name("parameters")
    for parameter in listed.named_children if listed else ():
        node = parameter.child_by_field_name("declarator")
        while node and node.type in (*_WRAPPERS, "parenthesized_declarator"):
            node = node.child_by_field_name("declarator") or node.named_children[0]
        if name := _declared(node)[0]:
            yield name


def _variable_notes(node: Node) -> str:
    if node.type != "declaration" or node.has_error:
        return ""
    notes = []
    for each in node.children_by_field_name("declarator"):
        has_value = each.type == "init_declarator"
        name, dimensions = _declared(each.child_by_field_name("declarator") if has_value else each)
        if name and (dimensions or _IN_MEMORY.search(node.text or b"")):
            notes.append(f" HL_ELEMENT({name}, (decltype({name})*)0)")
    return "".join(notes)


def _declared(node: Node | None) -> tuple[str, int]:
    """A declarator's name, if it is that of a variable, and its dimensions."""
    dimensions = 0
    while node and node.type in _WRAPPERS:
        if node.type == "array_declarator":
            dimensions += 1
        node = node.child_by_field_name("declarator")
    is_plain = node and node.type == "identifier"
    return ((node.text or b"").decode() if node and is_plain else ""), dimensions


def _declaring_call(declarator: Node) -> str | None:
    name, dimensions = _declared(declarator)
    if not name:
        return None
    size = f"__is_trivially_constructible(decltype({name})) ? sizeof({name}) : 0"
    item = f"sizeof({name}{'[0]' * dimensions})" if dimensions else "0"
    return f'halolab_declared(&{name}, {size}, {item}, "{name}")'
