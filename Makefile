BIN := .venv/bin

# Under a sourced ROS 2, its own rclpy is used and the wheels are left out.
ifdef ROS_DISTRO
PYTHON ?= python3
EXTRAS := ray,station,train,sim,terrain,transfer,dev
VENV_FLAGS := --system-site-packages
else
# ONNX Runtime and rclpy have no build for a later Python than the one in .python-version.
PYTHON ?= $(shell command -v python$(file < .python-version) || echo python3)
EXTRAS := ros,ray,station,train,sim,terrain,transfer,dev
endif

.PHONY: setup demo lint check test
setup: .venv/.ready

.venv/.ready: pyproject.toml setup.py constraints.txt .python-version
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[$(EXTRAS)]"
	touch .venv/COLCON_IGNORE $@

# Through the environment, so that a path with spaces or quotes arrives as it was typed.
export MODEL SOURCE
demo: setup
	$(BIN)/keensight demo $${SOURCE:+"$$SOURCE"} $${MODEL:+--model "$$MODEL"}

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2 --dist loadfile
check: lint
	$(PYTEST) -m "not slow"

test: lint
	.ci/system-packages
	.ci/oldest setup
	$(PYTEST)
	.ci/oldest test
