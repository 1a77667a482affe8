"""PTX's text as a kernel's parameters, instructions and labels."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.ptx.forms import UnknownForm

SHARED_START = 1024  # the address of Triton's one array in shared memory. It is not 0, so a null address is a fault
SPECIAL_REGISTERS = "%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x", "%laneid"
PREDICATE_BITS = 1

_ENTRY = re.compile(r"\.entry\s+(\w+)\s*\((.*?)\)[^{]*\{(.*)\}", re.DOTALL)
_COMMENTS_AND_HINTS = re.compile(r"//.*|^\s*\.(?:loc|file|pragma)\b.*", re.MULTILINE)
_LABEL_OR_BRACE = re.compile(r"\s*(?:([$\w]+):(?!:)|[{}])")
_INSTRUCTION = re.compile(r"(?:@(\S+) )?([a-z][\w.:]*) ?(.*)")
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s][^,]*")


class Register(NamedTuple):
    name: str
    bits: int
    negated: bool = False  # a predicate after "!"


@dataclass(frozen=True)
class Literal:
    value: int  # of a float, its bits
    is_float: bool = False


@dataclass(frozen=True)
class Vector:
    parts: tuple


@dataclass(frozen=True)
class Pair:
    parts: tuple


@dataclass(frozen=True)
class Address:
    base: Register | Literal | str  # a string names a parameter
    offset: int


class Instruction(NamedTuple):
    text: str
    guard: Register | None
    form: str  # the opcode and its qualifiers, such as "add.s32"
    operands: list


@dataclass
class Program:
    name: str
    parameters: dict[str, str]  # each one's type
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)  # the number of the instruction that follows each


def parse(text):
    code = _COMMENTS_AND_HINTS.sub("", text).partition(".section")[0]
    if code.count(".entry") != 1 or ".func" in code:
        raise UnknownForm("only a module of one kernel, with no functions, is known")
    name, parameters, body = _ENTRY.search(code).groups()
    program = Program(name, dict(_parameter(each) for each in parameters.split(",") if each.strip()))
    widths = dict.fromkeys(SPECIAL_REGISTERS, 32)
    for statement in body.split(";"):
        while opening := _LABEL_OR_BRACE.match(statement):
            if opening[1]:
                program.labels[opening[1]] = len(program.instructions)
            statement = statement[opening.end() :]
        statement = " ".join(statement.split())
        if statement.startswith(".reg"):
            widths |= _declared(statement)
        elif statement:
            program.instructions.append(_instruction(statement, widths))
    return program


def _parameter(declaration):
    """The name and the type in ".param .u64 .ptr .global .align 1 kernel_param_0"."""
    words = declaration.split()
    return words[-1], words[1].removeprefix(".")


def _declared(statement):
    """Each register's width. "%r<9>" declares a numbered family, which is kept under "%r"."""
    kind, names = re.fullmatch(r"\.reg ?\.(\w+) (.*)", statement).groups()
    bits = PREDICATE_BITS if kind == "pred" else int(kind[1:])
    return {name.partition("<")[0].strip(): bits for name in names.split(",")}


def _instruction(statement, widths):
    parts = _INSTRUCTION.fullmatch(statement)
    if parts is None:
        raise UnknownForm(f"`{statement}` is not an instruction")
    guard, form, operands = parts.groups()
    operands = [_operand(each.strip(), widths) for each in _OPERAND.findall(operands)]
    return Instruction(statement, guard and _operand(guard, widths), form, operands)


def _operand(text, widths):
    """What is none of the classes above stays a string: a label, a parameter, or "_" for a result that is dropped."""
    if bits := widths.get(text) or widths.get(text.rstrip("0123456789")):
        return Register(text, bits)
    if text.startswith("!"):
        return _operand(text[1:], widths)._replace(negated=True)
    if text.startswith("{"):
        return Vector(tuple(_operand(part.strip(), widths) for part in text[1:-1].split(",")))
    if "|" in text:  # two predicates that one instruction sets
        return Pair(tuple(_operand(part.strip(), widths) for part in text.split("|")))
    if text.startswith("["):
        base, *offsets = text[1:-1].replace(" ", "").split("+")
        return Address(_operand(base, widths), sum(int(offset, 0) for offset in offsets))
    if text == "global_smem":
        return Literal(SHARED_START)
    if re.fullmatch(r"0f[0-9A-F]{8}|0d[0-9A-F]{16}", text):
        return Literal(int(text[2:], 16), is_float=True)
    if re.fullmatch(r"-?(0x[0-9A-Fa-f]+|0|[1-9]\d*)U?", text):
        return Literal(int(text.removesuffix("U"), 0))
    return text
