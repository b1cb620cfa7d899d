"""The config keys that compare a run's figures with limits."""

from trackfpga.config.section import Section


class Targets(Section):
    """Limits that the summary compares the figures with. A miss is shown, and does not fail the run."""

    auc: tuple[float, ...] = ()
    """Lowest edge AUC, for each segment."""
    purity: float | None = None
    """Lowest tracklet purity."""
    coverage: float | None = None
    """Lowest tracklet coverage."""
    ghost_rate: float | None = None
    """Highest share of ghosts."""
    auc_loss: float | None = None
    """Highest AUC difference between `fixed` and `torch`."""
    score_difference: float | None = None
    """Highest mean score difference between them."""
    fully_found: float | None = None
    """Lowest share of the true tracklets that is fully found."""
    efficiency: float | None = None
    """Lowest efficiency for whole tracks."""
    measured: float | None = None
    """Lowest share of PANDA's long particles that has a pure track with q/p right to 10%."""
    t0_error_ns: float | None = None
    """Highest median error of a track's t0 in a stream, ns."""
    long_efficiency: float | None = None
    """Likewise for VELO's long tracks."""
    fit_accuracy: float | None = None
    """Lowest FitAccuracy of a transformer, in floating point."""
    integer_fit_accuracy: float | None = None
    """Likewise in fixed point."""
    clone_rate: float | None = None
    """Highest share of clones among them."""
    momentum_error: float | None = None
    """Highest median relative error of their momenta above 1 GeV/c."""
    latency_cycles: int | None = None
    """Highest latency of a core."""
    interval_cycles: float | None = None
    """Highest initiation interval of a core."""
    lut_share: float | None = None
    """Highest share of the device's LUTs for a core, from 0 to 1."""
    dsp_share: float | None = None
    """Likewise for DSPs."""
    bram_share: float | None = None
    """Likewise for block RAM."""
    delay_ns: float | None = None
    """Critical path, ns."""
    minutes: float | None = None
    """Longest time to generate, verify and synthesise the Verilog."""
