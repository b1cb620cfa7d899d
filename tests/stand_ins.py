"""Stand-ins for the vendor's tools, and small reports in their layouts. Every figure here is made up."""

import json
import os
import shlex
import shutil
from pathlib import Path

HLS_XML = """<profile>
<ReportVersion><Version>2020.1</Version></ReportVersion>
<UserAssignments>
<Part>some-part</Part><TopModelName>top</TopModelName><TargetClockPeriod>4.00</TargetClockPeriod>
</UserAssignments>
<PerformanceEstimates>
<SummaryOfTimingAnalysis><EstimatedClockPeriod>3.125</EstimatedClockPeriod></SummaryOfTimingAnalysis>
<SummaryOfOverallLatency>
<Best-caseLatency>40</Best-caseLatency><Worst-caseLatency>44</Worst-caseLatency>
<Interval-min>20</Interval-min><Interval-max>22</Interval-max>
</SummaryOfOverallLatency>
</PerformanceEstimates>
<AreaEstimates>
<AvailableResources><BRAM_18K>9</BRAM_18K><DSP>99</DSP><FF>9999</FF><LUT>9999</LUT></AvailableResources>
<Resources><BRAM_18K>3</BRAM_18K><DSP>7</DSP><FF>2222</FF><LUT>1111</LUT></Resources>
</AreaEstimates>
</profile>
"""
_HEADER = """| Tool Version : Vivado v.2025.1 (lin64)
| Design       : top
| Device       : some-part
| Design State : Routed
"""
UTILIZATION = f"""{_HEADER}
Utilization Design Information

Table of Contents
-----------------
1. CLB Logic

1. CLB Logic
------------

+----------------+------+-----------+
|    Site Type   | Used | Available |
+----------------+------+-----------+
| CLB LUTs*      | 3333 |      9999 |
| CLB Registers  | 4444 |      9999 |
| Block RAM Tile |  2.5 |         9 |
| DSPs           |    5 |        99 |
+----------------+------+-----------+

"""
TIMING = f"""{_HEADER}
Timing Summary Report

| Design Timing Summary

    WNS(ns)  TNS(ns)  TNS Failing Endpoints  TNS Total Endpoints  WHS(ns)
    -------  -------  ---------------------  -------------------  -------
     -0.250   -1.000                      4                  100    0.010

aclk  {{0.000 2.000}}  4.000  250.000

| Intra Clock Table

aclk  -0.250  -1.000  4  100  0.010

| Timing Details

From Clock:  aclk
  To Clock:  aclk

Setup :  4  Failing Endpoints
Hold  :  0  Failing Endpoints
PW    :  0  Failing Endpoints

  Path Type:              Setup (Max at Slow Process Corner)
  Requirement:            4.000ns
  Data Path Delay:        4.125ns
                         slack   -0.250

  Path Type:              Hold (Min at Fast Process Corner)
  Requirement:            0.000ns
  Data Path Delay:        0.100ns
                         slack    0.010

Check Type  Corner
Min Period  n/a
High Pulse Width  Slow  FDRE/C  n/a  count_reg/C

"""
COSIM = """Report time       : Thu Jan  1 00:00:00 2026.
Solution          : solution1.
Simulation tool   : xsim.

+----------+----------+-----------------------+-----------------------+----------------------+
|          |          | Latency(Clock Cycles) | Interval(Clock Cycles)| Total Execution Time |
+   RTL    +  Status  +-----------------------+-----------------------+    (Clock Cycles)    +
|          |          |  min  |  avg  |  max  |  min  |  avg  |  max  |                      |
+----------+----------+-----------------------+-----------------------+----------------------+
|      VHDL|        NA|     NA|     NA|     NA|     NA|     NA|     NA|                    NA|
|   Verilog|      Pass|     31|     33|     35|     11|     12|     13|                   999|
+----------+----------+-----------------------+-----------------------+----------------------+
"""
REPORTS = {
    "csynth.xml": HLS_XML,
    "cosim.rpt": COSIM,
    "utilization.rpt": UTILIZATION,
    "timing.rpt": TIMING,
}

# The vendor's commands, for tclsh. Each prints its call, and insists on the files that it is given.
COMMANDS = r"""
lassign $argv reports script
proc command {name {body {}}} {
    proc $name args "puts \[list called $name {*}\$args\]; fail_if_asked $name; $body"
}
proc fail_if_asked name {if {[file exists $::reports/fail-$name]} {error "$name went wrong"}}
proc need file {if {![file exists $file]} {error "no file $file"}}
proc touch file {file mkdir [file dirname $file]; close [open $file w]}
proc leave {report file} {
    file mkdir [file dirname $file]
    if {[file exists $::reports/$report]} {file copy -force $::reports/$report $file}
}
foreach name {
    set_part create_clock set_clock_uncertainty config_compile config_schedule config_rtl csim_design
    synth_design opt_design place_design phys_opt_design route_design
    create_project set_property get_board_parts current_project create_bd_design create_bd_cell get_bd_cells
    apply_bd_automation get_bd_intf_pins assign_bd_address validate_bd_design save_bd_design get_files
    current_fileset wait_on_run open_run
} {command $name}
command open_project {set ::out [lindex $args end]}
command open_solution {
    file mkdir $::out/[lindex $args end]
    set app [open $::out/hls.app w]
    puts $app "<project><solutions><solution name='[lindex $args end]'/></solutions></project>"
    close $app
    append ::out / [lindex $args end]
}
command config_array_partition {
    if {[string match vitis* [file tail [info nameofexecutable]]]} {puts {ERROR: [HLS 200-101]}}
}
command set_top {set ::top $args}
command add_files {need [lindex $args [expr {[lindex $args 0] eq "-tb"}]]}
command csynth_design {
    touch $::out/syn/verilog/$::top.v
    foreach ending {xml rpt} {leave csynth.$ending $::out/syn/report/${::top}_csynth.$ending}
}
command cosim_design {leave cosim.rpt $::out/sim/report/${::top}_cosim.rpt}
command export_design {touch $::out/impl/ip/ip.zip}
command read_verilog {need [lindex $args end]}
command read_xdc {need [lindex $args end]}
command report_utilization {leave utilization.rpt [lindex $args end]}
command report_timing_summary {leave timing.rpt [lindex $args end]}
command write_checkpoint {touch [lindex $args end]}
command update_ip_catalog {if {[llength $args]} {need [lindex $args 1]}}
command make_wrapper {touch project/system_wrapper.v; return project/system_wrapper.v}
command launch_runs {
    touch project/system.runs/impl_1/system_wrapper.bit
    touch project/system.gen/sources_1/bd/system/hw_handoff/system.hwh
}
source $script
"""


class StandIns:
    """A folder of executables that are the only vendor's tools on `path`. Their reports lie there too."""

    def __init__(self, folder, tclsh):
        self.folder = folder
        folder.mkdir()
        for name, text in (REPORTS | {"commands.tcl": COMMANDS}).items():
            (folder / name).write_text(text)
        self.tclsh = [tclsh, str(folder / "commands.tcl"), str(folder)]
        real = ("vivado", "vivado_hls", "vitis_hls", "vitis-run")
        others = [place for place in os.get_exec_path() if not any(shutil.which(n, path=place) for n in real)]
        self.path = os.pathsep.join([str(folder), *others])

    def install(self, name, body=None):
        """The tool records its arguments. Then it runs the shell text `body`, or else its script in tclsh."""
        (own := self.folder / "unwrapped" / name).parent.mkdir(exist_ok=True)
        own.unlink(missing_ok=True)
        own.symlink_to(self.tclsh[0])  # a script can ask for the name of the program that runs it
        tclsh = shlex.join([str(own), *self.tclsh[1:]])
        body = body or f'for script; do case $script in *.tcl) break; esac; done; exec {tclsh} "$script" "$@"'
        record = shlex.quote(str(self.folder / "calls"))
        (self.folder / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {record}\n{body}\n')
        (self.folder / name).chmod(0o755)

    @property
    def calls(self):
        record = Path(self.folder, "calls")
        return record.read_text().splitlines() if record.exists() else []


_ROUTED = {
    "utilization": {site: {"used": 10} for site in ("TRELLIS_COMB", "TRELLIS_FF", "MULT18X18D", "DP16KD")},
    "fmax": {"aclk": {"achieved": 200}},
    "critical_paths": [{"from": "aclk", "to": "aclk", "path": []}],
}
NEXTPNR = f"""[ "$1" = --version ] && echo "(Version stand-in)" && exit
echo '{json.dumps(_ROUTED)}' > report.json; touch routed.config"""


def mapped_core(*_, **__):
    """In place of `map_core`, where a test is not about area: Yosys takes half a minute for any core."""
    area = {"lut": 1000, "ff": 1000, "dsp": 0, "bram": 0}
    return area | {"delay_ns": 3, "blocks": {"all": area}}
