"""wgmma names each of a lane's accumulators, which no C macro can list."""

TYPES = {
    "float32": "k8.f32.tf32.tf32",
    "float16": "k16.f32.f16.f16",
    "bfloat16": "k16.f32.bf16.bf16",
}


def wgmma_defines(
    width: int, dtype: str, in_registers: bool = False, transposed: bool = False
) -> dict[str, str]:
    """The first operand may be `in_registers`. Those in shared memory may be `transposed`."""
    count = width // 2
    names = [f"%{number}" for number in range(count + (5 if in_registers else 2))]
    sums, first = ", ".join(names[:count]), ", ".join(names[count:-1])
    operands = f"{{{sums}}}, {f'{{{first}}}' if in_registers else first}, {names[-1]}"
    # The sums are kept, and no operand is negated. TF32 cannot be transposed.
    turnable = 0 if dtype == "float32" else 1 if in_registers else 2
    flags = ", 1, 1, 1" + f", {int(transposed)}" * turnable
    name = f"wgmma.mma_async.sync.aligned.m64n{width}{TYPES[dtype]}"
    return {
        "WGMMA_TEXT": f'"{name} {operands}{flags};"',
        "WGMMA_UPDATES": ", ".join(f'"+f"(sum[{i}])' for i in range(count)),
    }
