"""What the runcard schema assumes of nnpdf and Keras. Sources are read, to spare TensorFlow."""

import ast
import inspect
import os
import re
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from n3fit.scripts.n3fit_exec import N3FIT_PROVIDERS, N3FitConfig
from n3fit.scripts.vp_setupfit import SETUPFIT_PROVIDERS
from reportengine.resourcebuilder import collect
from validphys.pdfbases import fitbasis_to_NN31IC

from validphys_simu.runcard import examine_card, schema
from validphys_simu.runcard.consistency import OPTIMISER_OPTIONS
from validphys_simu.runcard.rules import Place

ACTIONS = """performfit replicas_pseudodata replicas_training_pseudodata fitting_covmat_table
filter_closure_data_by_experiment filter_data dataset theory_covmat_custom user_covmat
dataset_inputs_t0_total_covmat dataset_inputs_sampling_covmat"""
# Set by the programs, or made by other providers.
NOT_FROM_CARDS = """_inv_covmat_prepared dataset_input dataset_t0_predictions filter_path fit
fittable_datasets_masked group_name hyperopt integdatasets load_thcovmat_from_file
loaded_commondata_with_cuts nreplica output_path posdatasets replica replica_path
use_fitcommondata"""


def source_of(package, file):
    return (Path(find_spec(package).origin).parent / file).read_text()


def keys_that_the_host_reads():
    providers = {}
    for module in (*SETUPFIT_PROVIDERS, *N3FIT_PROVIDERS):
        providers |= vars(import_module(module))
    pending, seen, keys = ACTIONS.split(), set(), set()
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        provider = providers.get(name)
        if parse := getattr(N3FitConfig, f"parse_{name}", None):
            keys.add(name)
            pending += list(inspect.signature(parse).parameters)[2:]
        elif produce := getattr(N3FitConfig, f"produce_{name}", None):
            pending += list(inspect.signature(produce).parameters)[1:]
        elif isinstance(provider, collect):
            pending += [
                getattr(provider.function, "__name__", provider.function),
                *provider.fuzzyspec,
            ]
        elif inspect.isfunction(provider):
            pending += inspect.signature(provider).parameters
        else:
            keys.add(name)
    return keys - set(NOT_FROM_CARDS.split())


def test_every_key_that_a_fit_reads_is_accepted(write):
    keys = keys_that_the_host_reads()
    assert keys >= {"mcseed", "q2min", "fakepdf", "separate_multiplicative"}
    unknown = set(keys)
    for section in (None, "closuretest", "theorycovmatconfig"):
        place, values = Place(), dict.fromkeys(keys)
        examine_card(write({section: values} if section else values), place)
        unknown &= set(re.findall(r"(\w+): unknown key", "\n".join(place.problems)))
    assert unknown == set()


def test_the_optimisers_options_are_the_hosts():
    source = source_of("n3fit", "backends/keras_backend/MetaModel.py")
    found = re.findall(r'"(\w+)": \(Kopt\.\w+, (\{.*\})\)', source)
    assert len(found) == 8
    for name, options in found:
        assert set(ast.literal_eval(options)) == set(OPTIMISER_OPTIONS.get(name, ["learning_rate"]))


def test_the_activations_and_bases_are_the_hosts():
    keras = set(re.findall(r" as (\w+)", source_of("keras", "activations/__init__.py")))
    layers = source_of("n3fit", "backends/keras_backend/base_layers.py")
    own = re.findall(r'"(\w+)":', re.search(r"custom_activations = \{.*?\}", layers, re.DOTALL)[0])
    not_activations = {"deserialize", "get", "serialize", "threshold"}
    assert set(schema.ACTIVATIONS.split()) == (keras - not_activations) | set(own)
    bases = re.findall(r"fitbasis == .(\w+)", inspect.getsource(fitbasis_to_NN31IC))
    assert set(schema.FIT_BASES.split()) == set(bases)


def test_the_private_parts_of_validphys_are_as_assumed():
    from reportengine.configparser import Config
    from validphys.lhapdfset import LHAPDFSet
    from validphys.loader import Loader
    from validphys.results import ThPredictionsResult

    assumed = {
        Loader.check_dataset: ["self._check_theory_old_or_new(theoryid, commondata, cfac)"],
        Loader.check_theoryID: ["self._theories_path"],
        LHAPDFSet.__init__: [
            f"self._{n} =" for n in ("name", "error_type", "flavors", "lhapdf_set")
        ],
        ThPredictionsResult.__init__: ["self._pdf = pdf"],
        Config.set_context: ["self._curr_ns =", "self._curr_input ="],
    }
    for function, lines in assumed.items():
        assert [line for line in lines if line not in inspect.getsource(function)] == []


@pytest.mark.slow
def test_a_backend_chosen_in_keras_own_file_starts(tmp_path):
    (tmp_path / "keras.json").write_text('{"backend": "jax"}')
    script = (
        "import sys\n"
        "from n3fit_simu.plugin.start_up import start_backend\n"
        "from validphys_simu.runcard import read_fit_card\n"
        "start_backend(read_fit_card('quickstart'))\n"
        "assert sys.modules['keras'].backend.backend() == 'jax'"
    )
    environment = {name: value for name, value in os.environ.items() if name != "KERAS_BACKEND"}
    environment["KERAS_HOME"] = str(tmp_path)
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
