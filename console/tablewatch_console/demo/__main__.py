"""The demo's second process, which `report.in_background` starts."""

import sys
from pathlib import Path

from tablewatch.service.garbage import collect_seldom
from tablewatch_console.demo.chapters.report import play_into

if __name__ == "__main__":
    collect_seldom()
    play_into(Path(sys.argv[1]))
