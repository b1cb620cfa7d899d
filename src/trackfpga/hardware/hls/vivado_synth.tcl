# Has Vivado synthesise the Verilog that HLS made, for hls4ml's build(vsynth=True).
source project.tcl
add_files ${project_name}_prj/solution1/syn/verilog
synth_design -mode out_of_context -top $project_name -part $part
opt_design
report_utilization -file vivado_synth.rpt
