"""Print the cycles, multipliers and memory of the shipped transformers' kernels, by the model.

tests/test_encoder_cycles.py compares that model with what the compiled kernel does.
"""

from tabulate import tabulate

from trackfpga import estimate, load_model
from trackfpga.report.quantities import cycles, number

HITS = 450
KERNELS = ("redvid-helical", 16), ("redvid-encreg", 16), ("redvid-encreg", 8), ("redvid-encreg", 1)


def column(name: str, lanes: int) -> dict[str, str]:
    model = load_model(name).with_settings({"hardware.kernel.max_hits": HITS, "hardware.kernel.lanes": lanes})
    figures = estimate(model)
    kernel = figures["kernel"]
    memory = kernel["memory"]
    clock_ns = model.design.hardware.clock_ns
    return {
        "layers on the chip": number(memory["layers"]),
        "lanes": number(lanes),
        f"an event of {HITS} hits": cycles(figures["latency_cycles"], clock_ns),
        **{
            f"of that, {part}".replace("_", " "): cycles(own, clock_ns)
            for part, own in kernel["cycles"].items()
        },
        "loading the weights, once": cycles(kernel["load_cycles"], clock_ns),
        "multipliers": number(kernel["multipliers"]),
        "DSPs": number(figures["dsp"]),
        "share of a ZCU102's DSPs": number(kernel["dsp_share"], ".1%"),
        "block RAM (36 kbit)": number(figures["bram"], "g"),
        "share of its block RAM": number(memory["bram_share"], ".1%"),
        "LUTs that serve as memory": number(memory["lutram"]),
    }


def main() -> None:
    columns = [column(*kernel) for kernel in KERNELS]
    rows = [[figure, *(own[figure] for own in columns)] for figure in columns[0]]
    headers = ["source: model", *(name for name, _ in KERNELS)]
    print(tabulate(rows, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
