"""The old name of `startup.start_demo`."""

from tablewatch_console.demo.startup import start_demo

set_stage = start_demo
