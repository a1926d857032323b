PYTHON ?= python3
BIN := .venv/bin

# Under a sourced ROS 2, its own rclpy is used and the wheels are left out.
ifdef ROS_DISTRO
EXTRAS := train,sim,terrain,transfer,dev
VENV_FLAGS := --system-site-packages
else
EXTRAS := ros,train,sim,terrain,transfer,dev
endif

.PHONY: setup demo test
setup: .venv/.ready

.venv/.ready: pyproject.toml setup.py constraints.txt
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[$(EXTRAS)]"
	touch .venv/COLCON_IGNORE $@

# Through the environment, so that a path with spaces or quotes arrives as it was typed.
export MODEL SOURCE
demo: setup
	$(BIN)/keensight demo $${SOURCE:+"$$SOURCE"} $${MODEL:+--model "$$MODEL"}

test: setup
	.ci/system-packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest
