import re
from pathlib import Path

from setuptools import find_packages, setup

# The settings folders stay at the top of the repository and ship inside the package.
SETTINGS = {
    "recbole_pane.properties": "properties",
    "recbole_pane.dataset_configs": "dataset_configs",
}
SERVE = ["fastapi>=0.115", "uvicorn[standard]>=0.30"]
VERSION = re.findall(r'VERSION = "(.+)"', Path("recbole_pane/version.py").read_text())[0]

setup(
    name="recbole-pane",
    version=VERSION,
    description="PANE-GNN for RecBole: recommendations from likes and dislikes",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=[*find_packages(include=["recbole_pane*"]), *SETTINGS],
    package_dir={"recbole_pane": "recbole_pane", **SETTINGS},
    package_data={"": ["*.yaml", "*/*.yaml", "*.jinja", "py.typed"]},
    install_requires=[
        "recbole>=1.2.0,<1.3",
        "ray[tune]>=2.50",
        "torch>=2.11",
        "numpy>=2.0",
        "scipy>=1.13",
        "scikit-learn>=1.5",
        "pandas>=3",
        "pyarrow>=18",
        "pydantic>=2.7",
        "pyyaml>=6",
        "psutil>=5.9",
        "wrapt>=1.16",
        "numba>=0.61",
        "tqdm>=4.66",
        "optuna>=4",
        "hyperopt>=0.3",
        "matplotlib>=3.9",
        "jinja2>=3.1",
        "openpyxl>=3.1",
    ],
    extras_require={
        "serve": SERVE,
        "dev": [
            "pytest>=8",
            "pytest-xdist",
            "ruff",
            "mypy",
            "types-PyYAML",
            "polars",
            "httpx",
            *SERVE,
        ],
        "benchmark": ["implicit", "lightfm-next", "torch-geometric"],
    },
    entry_points={
        "console_scripts": [
            "run_recbole = recbole_pane.cli.run_recbole:main",
            "recbole-pane = recbole_pane.cli.main:main",
        ]
    },
)
