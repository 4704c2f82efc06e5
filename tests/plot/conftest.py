"""Fits that several tests draw."""

import pandas as pd
import pytest
from plot.tables import HILL, MICHAELIS, plate
from support import ROOT

import basisfit


@pytest.fixture(scope="session")
def enzyme_table():
    return pd.read_csv(ROOT / "examples" / "enzyme.csv")


@pytest.fixture(scope="session")
def enzyme(enzyme_table):
    return basisfit.fit(enzyme_table, "rate", formula=MICHAELIS)


@pytest.fixture(scope="session")
def many():
    return basisfit.fit(plate(26), "resp", by="compound", formula=HILL, n_jobs=1)
