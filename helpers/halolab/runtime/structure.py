"""The outline of a source text, from tree-sitter: which parts are host code, what parameters are called."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import tree_sitter
import tree_sitter_cuda
from tree_sitter import Node

from halolab.runtime.text import blank

_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.M)
_DEVICE_WORDS = frozenset(("__global__", "__device__", "__constant__", "__shared__", "__managed__"))
_CONTAINERS = ("namespace_definition", "linkage_specification", "declaration_list")
_TYPES = ("struct_specifier", "class_specifier", "union_specifier", "enum_specifier")
_DECLARATIONS = (
    *_TYPES,
    "function_definition",
    "declaration",
    "field_declaration",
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


@lru_cache(maxsize=32)
def _parse(text: str) -> tuple[Node, str]:
    """The tree, and the text that it describes: one byte a character, directives blanked."""
    code = _DIRECTIVE.sub(lambda match: blank(match[0]), text).encode("ascii", "replace")
    code = re.sub(
        rb"__(launch_bounds|align)__\s*\((?:[^()]|\([^()]*\))*\)", lambda m: b" " * len(m[0]), code
    )
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_cuda.language()))
    return parser.parse(code).root_node, code.decode()


def _walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def _device_words(text: str) -> set[str]:
    """CUDA's markers of device code, and every macro that expands to one."""
    macros = [re.findall(r"\w+", line)[1:] for line in _DIRECTIVE.findall(text) if "define" in line]
    words = set(_DEVICE_WORDS)
    while more := {m[0] for m in macros if m and m[0] not in words and words.intersection(m[1:])}:
        words |= more
    return words


def unmarked_declarations(text: str) -> list[Declaration]:
    root, code = _parse(text)
    device = _device_words(text)
    found: list[Declaration] = []

    def visit(node: Node, is_member: bool) -> None:
        if node.type in _CONTAINERS:
            for child in node.named_children:
                visit(child, False)
            return
        if node.type not in _DECLARATIONS:
            return
        inner = node.named_children[-1] if node.type == "template_declaration" else node
        start, end = node.start_byte, node.end_byte
        body = inner.child_by_field_name("body")
        head = set(re.findall(r"\w+", code[start : body.start_byte if body else end]))
        # The parser may end a declaration early at a macro; look at what stands before it.
        before = re.split(r"[;{}]", code[max(0, start - 200) : start])[-1]
        marked = bool(device & {*re.findall(r"\w+", before + " " + code[start:end])})
        is_function = inner.type == "function_definition" or (
            inner.type in ("declaration", "field_declaration")
            and any(child.type == "function_declarator" for child in _walk(inner))
            and "=" not in code[start:end]
        )
        if inner.type == "function_definition" and "main" in head:
            marked = False
        if not marked and (is_function or not is_member):
            is_variable = inner.type == "declaration" and not head & {"const", "struct", "enum"}
            is_host = (is_function or is_variable) and not head & {"constexpr", "default"}
            found.append(Declaration(start, end, is_host))
        if not is_function:
            for part in (inner, inner.child_by_field_name("type")):
                members = part.child_by_field_name("body") if part and part.type in _TYPES else None
                for member in members.named_children if members else ():
                    visit(member, True)

    for child in root.named_children:
        visit(child, False)
    return found


def set_aside(text: str, declarations: list[Declaration]) -> str:
    """Blank the declarations, but not the preprocessor lines inside them."""
    pieces = re.compile(f"({_DIRECTIVE.pattern})|[^\\n]+", re.M)
    for part in declarations:
        hidden = pieces.sub(lambda m: m[1] or blank(m[0]), text[part.start : part.end])
        text = text[: part.start] + hidden + text[part.end :]
    return text


def _kernels(text: str) -> Iterator[tuple[str, Node]]:
    """The name and parameter list of each __global__ function that is written out."""
    root, code = _parse(text)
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


def parameter_names(text: str, kernel: str, count: int) -> list[str]:
    """The names of a kernel's parameters; "" for any that has none or cannot be found."""

    def name_of(parameter: Node) -> str:
        declarator = parameter.child_by_field_name("declarator")
        names = (n for n in (_walk(declarator) if declarator else ()) if n.type == "identifier")
        return next((n.text.decode() for n in names if n.text), "")

    plain = kernel.partition("<")[0].rpartition("::")[2].strip()
    for name, parameters in _kernels(text):
        if name == plain and len(parameters.named_children) == count:
            return [name_of(parameter) for parameter in parameters.named_children]
    return [""] * count
