# The targets `test` and `event`.
ID = 0
SIMULATOR = icarus

# A bench runs in the folder of its words, which is always two below the bundle's.
run_icarus = vvp -n ../../build/$(1)/icarus
run_verilator = ../../build/$(1)/verilator

test: $(CORES:%=test-%)

.PHONY: $(CORES:%=test-%)
$(CORES:%=test-%): test-%: build/%/$(SIMULATOR)
	cd bench/$* && $(call run_$(SIMULATOR),$*)

event: build/$(CORE)/$(SIMULATOR)
	$(PYTHON) packer.py pack $(CORE) "$$EVENT" build/$(CORE) --id $(ID)
	cd build/$(CORE) && $(call run_$(SIMULATOR),$(CORE)) +record
	cd build/$(CORE) && $(call run_$(SIMULATOR),$(CORE))
	$(PYTHON) packer.py unpack $(CORE) "$$EVENT" build/$(CORE)

build/%/icarus: bench/%/testbench.v src/%_core.v src/%_blocks.v src/%_lanes.v
	mkdir -p $(@D)
	iverilog -g2012 -o $@ $^

build/%/verilator: bench/%/testbench.v src/%_core.v src/%_blocks.v src/%_lanes.v
	mkdir -p $(@D)
	verilator --binary -j 0 -Wno-lint -Wno-style --top-module testbench -Mdir $(@D)/objects -o ../verilator $^
