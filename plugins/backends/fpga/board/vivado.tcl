# NOT YET RUN. Builds the engine for a Zynq-7000 at 100 MHz, as hexrun.bit.bin in this directory.
#
#   vivado -mode batch -source vivado.tcl -tclargs PART BOARD_PART
#
# The board part supplies the processor's memory and clock settings.

if {$argc != 2} {
  error "give a part, such as xc7z020clg484-1, and a board part from get_board_parts"
}
lassign $argv part board_part
set rtl [file join [file dirname [file normalize [info script]]] .. rtl]

# A block design takes SystemVerilog only as a packaged IP.
create_project -force packaging packaging -part $part
add_files [glob -directory $rtl *.sv]
set_property top hxr_engine [current_fileset]
update_compile_order
ipx::package_project -root_dir ip -vendor hexrun -library hexrun -import_files -force
ipx::save_core [ipx::current_core]
close_project

create_project -force hexrun project -part $part
set_property board_part $board_part [current_project]
set_property ip_repo_paths ip [current_project]
update_ip_catalog

create_bd_design system
set cpu [create_bd_cell -type ip -vlnv xilinx.com:ip:processing_system7 cpu]
apply_bd_automation -rule xilinx.com:bd_rule:processing_system7 \
  -config {make_external "FIXED_IO, DDR" apply_board_preset 1} $cpu
set_property -dict {
  CONFIG.PCW_FPGA0_PERIPHERAL_FREQMHZ 100
  CONFIG.PCW_USE_M_AXI_GP0 1
  CONFIG.PCW_USE_S_AXI_HP0 1
  CONFIG.PCW_USE_FABRIC_INTERRUPT 1
  CONFIG.PCW_IRQ_F2P_INTR 1
} $cpu

create_bd_cell -type ip -vlnv hexrun:hexrun:hxr_engine engine
apply_bd_automation -rule xilinx.com:bd_rule:axi4 \
  -config {Master /cpu/M_AXI_GP0 Clk Auto} [get_bd_intf_pins engine/s_axi]
apply_bd_automation -rule xilinx.com:bd_rule:axi4 \
  -config {Master /engine/m_axi Clk Auto} [get_bd_intf_pins cpu/S_AXI_HP0]
connect_bd_net [get_bd_pins engine/irq] [get_bd_pins cpu/IRQ_F2P]

# As in hexrun.dtso.
assign_bd_address -force -offset 0x43c00000 -range 4K [get_bd_addr_segs engine/s_axi/*]
validate_bd_design
save_bd_design

add_files [make_wrapper -files [get_files system.bd] -top]
set_property top system_wrapper [current_fileset]
launch_runs impl_1 -to_step write_bitstream
wait_on_run impl_1
if {[get_property STATS.WNS [get_runs impl_1]] < 0} {
  error "the design misses its timing; lower the clock here and in hexrun.dtso"
}

# Linux's FPGA manager takes the bitstream in bootgen's format.
file copy -force [get_property DIRECTORY [get_runs impl_1]]/system_wrapper.bit hexrun.bit
set recipe [open hexrun.bif w]
puts $recipe "all: { hexrun.bit }"
close $recipe
exec bootgen -image hexrun.bif -arch zynq -process_bitstream bin -w
