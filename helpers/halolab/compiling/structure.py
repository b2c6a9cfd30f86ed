"""The outline of a source text, from tree-sitter: its host code and its parameters' names."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import tree_sitter
import tree_sitter_cuda
from tree_sitter import Node

from halolab.base.errors import HalolabError
from halolab.compiling.text import RAW_STRING, blank, safely_edited

_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.M)
_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)(.*)", re.S)
_CONDITIONAL = re.compile(r"\s*#\s*(if|el|endif)")
_ARGUMENTS = r"\((?:[^(){}]|\((?:[^(){}]|\([^(){}]*+\))*+\))*+\)"
_MACRO_CALL = re.compile(
    rf"[ \t]*[A-Z][A-Z\d_]+\s*{_ARGUMENTS}(?:\s*->\s*\w+{_ARGUMENTS})*+[ \t]*;?"
)
_CONTROL_MACRO = re.compile(
    r"\s*#\s*define\s+(\w+)(\([^()]*\))?[\s\\]+(?:if|for|while)\b[^{}]*\)\s*", re.S
)
_ARGUMENTS = r"\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_RAW_STRING = re.compile(RAW_STRING, re.S)
_DEVICE_WORDS = frozenset(("__global__", "__device__", "__constant__", "__shared__", "__managed__"))
# Recovering from a long run of bare operators takes the parser quadratic time.
_NONSENSE = re.compile(rb"(?:^|[\w;{}()\"'])\s*+(?:[^\w\s;{}()\"']\s*+){1000}")
SHARED_CONSTEXPR = "#define HL_SHARED __host__ __device__ constexpr\n"
_CONTAINERS = ("namespace_definition", "declaration_list")
_TYPES = ("struct_specifier", "class_specifier", "union_specifier", "enum_specifier")
_DECLARATIONS = (
    *_TYPES,
    "function_definition",
    "declaration",
    "field_declaration",
    "friend_declaration",
    "template_declaration",
    "template_instantiation",
    "type_definition",
    "alias_declaration",
    "using_declaration",
    "namespace_alias_definition",
    "static_assert_declaration",
)


@dataclass(frozen=True)
class Declaration:
    """A part of the text that is not marked as device code."""

    start: int
    end: int
    is_host: bool  # certainly of no use to a kernel; otherwise only the compiler can tell
    is_constexpr_function: bool = False


@dataclass(frozen=True)
class Outer:
    """A declaration that stands directly in a file or a namespace."""

    start: int
    end: int
    name: str
    is_device: bool  # it is marked as device code, or has a member that is
    is_kernel: bool


def directives(text: str) -> Iterator[re.Match[str]]:
    return _DIRECTIVE.finditer(text)


def without_directives(text: str) -> str:
    """Directives blanked. Both arms of an #if may open the same brace; then only one is kept."""
    pieces: list[str] = []
    done = 0
    for start, end in _unbalanced_else_arms(text):
        pieces += text[done:start], blank(text[start:end])
        done = end
    return _DIRECTIVE.sub(lambda match: blank(match[0]), "".join([*pieces, text[done:]]))


def _unbalanced_else_arms(text: str) -> list[tuple[int, int]]:
    """Where each starts and ends. One that lies inside another is left out."""
    found: list[tuple[int, int]] = []
    arms: list[tuple[int, int] | None] = []  # the start and depth of each open one; None if first
    depth = seen = 0
    for directive in directives(text):
        code, seen = text[seen : directive.start()], directive.end()
        depth += code.count("{") - code.count("}")
        if not (word := _CONDITIONAL.match(directive[0])):
            continue
        if word[1] != "if" and arms and (arm := arms.pop()) and arm[1] != depth:
            start, depth = arm
            while found and found[-1][0] > start:
                found.pop()
            found.append((start, directive.start()))
        if word[1] != "endif":
            arms.append(None if word[1] == "if" else (seen, depth))
    return found


def macros(text: str) -> list[tuple[str, str]]:
    """The name of each #define, and what follows the name."""
    found = (_DEFINE.match(line) for line in _DIRECTIVE.findall(text))
    return [(match[1], match[2]) for match in found if match]


def macros_hide_braces(text: str) -> bool:
    return any(body.count("{") != body.count("}") for _, body in macros(text))


@lru_cache(maxsize=32)
def parse(text: str) -> tuple[Node, str]:
    """The tree, and the text that it describes: one byte a character, directives blanked."""
    text = _RAW_STRING.sub(lambda match: '""' + blank(match[0])[2:], text)
    code = _without_control_macros(text, without_directives(text)).encode("ascii", "replace")
    code = re.sub(
        rb"__(launch_bounds|align)__\s*\((?:[^()]|\([^()]*\))*\)", lambda m: b" " * len(m[0]), code
    )
    return _tree(code).root_node, code.decode()


def _without_control_macros(text: str, code: str) -> str:
    """Blank each use of a macro for the head of an `if` or a loop, as in FOR(i, n) { ... }."""
    heads = filter(None, map(_CONTROL_MACRO.fullmatch, _DIRECTIVE.findall(text)))
    uses = {head[1] + (_ARGUMENTS if head[2] else r"\b") for head in heads}
    if not uses:
        return code
    return re.sub(rf"\b(?:{'|'.join(uses)})", lambda use: blank(use[0]), code)


def _tree(code: bytes) -> tree_sitter.Tree:
    if _NONSENSE.search(code):
        raise HalolabError("This file has too many errors to be read as CUDA. Is it the right one?")
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_cuda.language())).parse(code)


def _walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def device_words(text: str) -> set[str]:
    """CUDA's markers of device code, and every macro that expands to one."""
    macros = [re.findall(r"\w+", line)[1:] for line in _DIRECTIVE.findall(text) if "define" in line]
    words = set(_DEVICE_WORDS)
    while more := {m[0] for m in macros if m and m[0] not in words and words.intersection(m[1:])}:
        words |= more
    return words


def unmarked_declarations(text: str) -> list[Declaration]:
    root, code = parse(text)
    device = device_words(text)
    found: list[Declaration] = []

    def visit(node: Node, is_member: bool) -> None:
        start, end = node.start_byte, node.end_byte
        if node.type == "linkage_specification":  # extern "C" goes with what it stands before
            node = node.named_children[-1]
        if node.type in _CONTAINERS:
            for child in node.named_children:
                visit(child, False)
            return
        if node.type not in _DECLARATIONS:
            return
        inner = node
        while inner.type in ("template_declaration", "friend_declaration"):
            inner = inner.named_children[-1]
        body = inner.child_by_field_name("body")
        head = set(re.findall(r"\w+", code[start : body.start_byte if body else end]))
        # The parser may start a declaration late, after a macro; look at what stands before it.
        before = re.split(r"[;{})]", code[max(0, start - 200) : start])[-1]
        marked = bool(device & {*head, *re.findall(r"\w+", before)})
        is_function = inner.type == "function_definition" or (
            inner.type in ("declaration", "field_declaration")
            and any(child.type == "function_declarator" for child in _walk(inner))
            and "=" not in code[start:end]
        )
        if not marked and (is_function or not is_member or "static" in head):
            is_variable = inner.type in ("declaration", "field_declaration") and not head & {
                "const",
                "struct",
                "enum",
            }
            is_host = (is_function or is_variable) and not head & {"constexpr", "default"}
            found.append(Declaration(start, end, is_host, is_function and "constexpr" in head))
        if not is_function:
            for part in (inner, inner.child_by_field_name("type")):
                members = part.child_by_field_name("body") if part and part.type in _TYPES else None
                for member in members.named_children if members else ():
                    visit(member, True)

    for child in root.named_children:
        visit(child, False)
    return found


@lru_cache(maxsize=8)
def outer_declarations(text: str) -> list[Outer]:
    root, code = parse(text)
    device, found, pending = device_words(text), [], root.named_children[::-1]
    while pending:
        node = inner = pending.pop()
        if node.type == "linkage_specification":
            inner = node.named_children[-1]
        if inner.type in _CONTAINERS:
            pending += inner.named_children[::-1]
            continue
        if inner.type == "template_declaration":
            inner = inner.named_children[-1]
        if inner.type in _DECLARATIONS:
            words = set(re.findall(r"\w+", code[node.start_byte : node.end_byte]))
            name = declared_name(code[inner.start_byte : inner.end_byte])
            marks = bool(device & words), "__global__" in words
            found.append(Outer(node.start_byte, node.end_byte, name, *marks))
    return found


def declared_name(declaration: str) -> str:
    head = re.split(r"[({=\[;]|(?<!:):(?!:)", declaration, maxsplit=1)[0]
    words = re.findall(r"\w+", re.sub(r"<[^<>]*>", " ", head))
    return words[-1] if words else ""


def function_at(text: str, line: range) -> Declaration | None:
    """The unmarked function that starts on a line, where macros have misled the parser."""
    code, depth = parse(text)[1], 0
    opening = code.find("{", line.start)
    if opening < 0 or device_words(text) & set(re.findall(r"\w+", code[line.start : opening])):
        return None
    for brace in re.finditer(r"[{}]", code[opening:]):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return Declaration(line.start, opening + brace.end(), True)
    return None


def macro_call_at(text: str, line: range) -> Declaration | None:
    """A host macro that stands in place of a declaration, as a test's or a binding's does."""
    code = parse(text)[1]
    call = _MACRO_CALL.match(code, line.start)
    if call is None or device_words(text) & set(re.findall(r"\w+", call[0])):
        return None
    for part in outer_declarations(text):
        if part.start < line.start < part.end and "{" in code[part.start : line.start]:
            return None
    if code[call.end() :].lstrip().startswith("{"):
        return function_at(text, line)
    return Declaration(line.start, call.end(), True)


def share_constexpr(text: str, declarations: list[Declaration]) -> str:
    """Mark constexpr functions for both host and device, leaving every position as it is."""
    functions = [part for part in declarations if part.is_constexpr_function]
    return _rewrite(text, functions, lambda code: code.replace("constexpr", "HL_SHARED", 1))


def set_aside(text: str, declarations: Sequence[Declaration | Outer]) -> str:
    """Blank the declarations, but not the preprocessor lines inside them."""
    pieces = re.compile(f"({_DIRECTIVE.pattern})|[^\\n]+", re.M)
    return _rewrite(text, declarations, partial(pieces.sub, lambda m: m[1] or blank(m[0])))


def _rewrite(
    text: str, declarations: Sequence[Declaration | Outer], change: Callable[[str], str]
) -> str:
    """`change` must keep the length of what it is given."""
    characters = list(text)
    for part in declarations:
        characters[part.start : part.end] = change("".join(characters[part.start : part.end]))
    return safely_edited(text, "".join(characters))


def _kernels(text: str) -> Iterator[tuple[str, Node]]:
    """The name and parameter list of each __global__ function that is written out."""
    root, code = parse(text)
    for node in _walk(root):
        declarator = node.child_by_field_name("declarator")
        if node.type != "function_definition" or declarator is None:
            continue
        name = declarator.child_by_field_name("declarator")
        parameters = declarator.child_by_field_name("parameters")
        if name and parameters and "__global__" in code[node.start_byte : declarator.start_byte]:
            yield code[name.start_byte : name.end_byte], parameters


def kernel_names(text: str) -> list[str]:
    return list(dict.fromkeys(name for name, _ in _kernels(text)))


def qualified(text: str, kernel: str) -> str:
    """A kernel's name with the namespaces around it, if only one kernel has that name."""
    plain, bracket, arguments = kernel.partition("<")
    found = [parameters for name, parameters in _kernels(text) if name == plain.strip()]
    if len(found) != 1:
        return kernel
    node: Node | None = found[0]
    while node := node and node.parent:
        name = node.child_by_field_name("name")
        if node.type == "namespace_definition" and name and name.text:
            plain = f"{name.text.decode()}::{plain}"
    return plain + bracket + arguments


def parameter_names(text: str, kernel: str, count: int) -> list[str]:
    """The names of a kernel's parameters; "" for any that has none or cannot be found."""

    def name_of(parameter: Node) -> str:
        declarator = parameter.child_by_field_name("declarator")
        names = (n for n in (_walk(declarator) if declarator else ()) if n.type == "identifier")
        return next((text[n.start_byte : n.end_byte] for n in names), "")

    plain = kernel.partition("<")[0].rpartition("::")[2].strip()
    for name, parameters in _kernels(text):
        if name == plain and len(parameters.named_children) == count:
            return [name_of(parameter) for parameter in parameters.named_children]
    return [""] * count
