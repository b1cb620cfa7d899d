# Synthesises this core, and packs it as an IP block in *_prj/solution1/impl. Run it as you would build_prj.tcl.
set ::argv {csim=0 synth=1 cosim=0 export=1 vsynth=0}
source [file join [file dirname [info script]] build_prj.tcl]
