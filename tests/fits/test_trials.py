"""Fits with `trial_specs`, against what n3fit's own reader, trainer and writer make of a scan."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from cards import edit, host_fit, job_of, small_card
from evolven3fit.evolve import ExportGrid
from n3fit.io.writer import WriterWrapper
from n3fit.model_trainer import ModelTrainer
from n3fit.scripts.n3fit_exec import N3FitConfig
from nnpdf_data.utils import quick_yaml_load
from validphys.loader import Loader

from n3fit_simu.commands import postfit
from n3fit_simu.fitting.engines import choose_engine
from n3fit_simu.fitting.writer import FittedBatch, FittedReplica, Writer
from validphys_simu.check import check_card
from validphys_simu.io.errors import InputError
from validphys_simu.io.layout import weight_files
from validphys_simu.runcard import read_fit_card
from validphys_simu.theory import theory_description
from validphys_simu.theory.evolved_sets import read_exportgrid

pytestmark = pytest.mark.slow
SPECS = {"hyperscan": "two_best", "thermalization": 1, "number_of_trials": 2}


def tried(loss, nodes, activation, optimizer, epochs, initial, state=2, **others):
    """A trial as n3fit's FileTrials stores it."""
    name, rate, clipnorm = optimizer
    space = {
        "nodes_per_layer": nodes,
        "activation_per_layer": activation,
        "optimizer": {"optimizer_name": name, "learning_rate": rate, "clipnorm": clipnorm},
        "epochs": epochs,
        "stopping_patience": 1.0,
        "positivity": {"initial": initial, "multiplier": 1.5},
        "layer_type": "dense",
        "initializer": "glorot_normal",
        "dropout": 0.0,
    }
    folds = ("hyper_losses_chi2", "hyper_losses_phi2", "hyper_losses_logp", "trvl_losses_chi2exp")
    result = {"status": "ok", "loss": loss, "validation_loss": loss}
    result["kfold_meta"] = dict.fromkeys(folds, [loss])
    return {"state": state, "result": result, "misc": {"space_vals": space | others}}


# Even replicas take the last trial, and odd ones the third.
TRIES = [
    tried(0.1, [2, 8], "relu", ("Adam", 0.1, 1.0), 5, 1.0),
    tried(0.2, [2, 8], "relu", ("Adam", 0.1, 1.0), 5, 1.0, state=1),
    tried(2.0, [4, 3, 8], "sigmoid", ("Adam", 2e-3, 1e-5), 12, 30.0, stopping_patience=0.9),
    tried(3.0, [2, 8], "tanh", ("Adamax", None, None), 5, None, dropout=0.1),
    tried(1.0, [5, 8], "tanh", ("Nadam", 1e-3, 1e-4), 7, 50.0, initializer="glorot_uniform"),
]


@pytest.fixture(scope="module", autouse=True)
def scan():
    folder = Loader().hyperscan_resultpath / SPECS["hyperscan"]
    (folder / "nnfit/replica_1").mkdir(parents=True)
    (folder / "nnfit/replica_1/tries.json").write_text(json.dumps(TRIES))
    yield
    shutil.rmtree(folder)


def card_of(folder, name, specs=(), **keys):
    def shrink(card):
        card["dataset_inputs"] = [d for d in card["dataset_inputs"] if "7TEV_49FB" in d["dataset"]]
        card["positivity"]["posdatasets"] = card["positivity"]["posdatasets"][:1]
        del card["integrability"]
        for flavour in card["fitting"]["basis"]:
            del flavour["largex"]

    shared = {
        "feature_scaling_points": 5,
        "threshold_chi2": 1e12,
        "positivity": {"threshold": 1e12},
    }
    keys = {"parameters": shared, "trial_specs": SPECS | dict(specs), "maxcores": 2} | keys
    return edit(small_card(folder, name, **keys), shrink)


def fitted(card, replicas):
    job_of(card, folder := card.with_suffix("")).set_up()
    job_of(card, folder).fit(replicas)
    return folder


def summary(folder, number):
    return json.loads((folder / f"nnfit/replica_{number}/{folder.name}.json").read_text())


def grid(folder, number):
    return read_exportgrid(folder / f"nnfit/replica_{number}/{folder.name}.exportgrid").values


def stock_summary(number):
    writer = WriterWrapper(
        None, None, None, [None] * 3, None, None, N3FitConfig.produce_trials(None, SPECS)
    )
    return writer._hyperparam_settings(number)


@pytest.fixture(scope="module")
def batched(tmp_path_factory):
    ranged = [{"name": "W", "range": [-1, 1]}]
    folder = tmp_path_factory.mktemp("trials")
    return fitted(card_of(folder, "first", simu_parameters=ranged, save="weights.h5"), [1, 2, 3])


def test_each_replica_trains_with_its_trial_and_lists_it(batched):
    for number, epochs in ((1, 12), (2, 7), (3, 12)):
        found = summary(batched, number)
        assert (found["simu"]["engine"], found["stop_epoch"]) == ("batched", epochs)
        assert found["hyperparameters"] == stock_summary(number)


@pytest.fixture(scope="module")
def host(batched):
    return host_fit(batched.with_suffix(".yml"), batched, [1, 2, 3])


def hand_over(*arguments, **options):
    """Stands for a trainer's method, and raises what that was given."""
    raise StopIteration(*arguments, *options.values())


def test_a_replica_starts_as_in_stock_n3fit(batched, host):
    card, number = batched.with_suffix(".yml"), 3
    dictionaries, seed = host.replica_inputs[number]
    trials = N3FitConfig.produce_trials(None, SPECS)
    stock = ModelTrainer(
        exp_info=[dictionaries], nnseeds=[seed], replicas=[number], trials=trials, **host.options
    )
    stock.print_summary, stock._train_and_fit = False, hand_over
    with pytest.raises(StopIteration) as stopped:
        stock.hyperparametrizable(read_fit_card(card).network)
    model, stopping, epochs = stopped.value.args

    builder = job_of(card, batched).batched.builder.of_replica(number)
    problem, architecture = builder.problem, builder.architecture
    assert problem.stopping[:2] == (epochs, stopping.stopping_patience)
    keras = model.optimizer.get_config()
    assert problem.optimiser.name.lower() == keras["name"].lower()
    assert problem.optimiser[1:3] == pytest.approx((keras["learning_rate"], keras["clipnorm"]))
    assert set(problem.exact.penalties.multipliers[0]) == set(stock.training["posinitials"])
    x = np.geomspace(1e-3, 0.8, 5)
    expected = stopping._pdf_model.predict({"pdf_input": x[None, :, None]})
    found = builder.pdf_values(architecture.initial_weights([number]))(x)
    np.testing.assert_allclose(found, expected[0], rtol=1e-3, atol=1e-4)


def test_a_fixed_pdf_fit_loads_each_trials_network(batched, tmp_path):
    keys = {"fixed_pdf_fit": True, "load_weights_from_fit": str(batched)}
    frozen = fitted(card_of(tmp_path, "frozen", **keys), [1, 2])
    for number in (1, 2):
        np.testing.assert_allclose(grid(frozen, number), grid(batched, number), 1e-5, 1e-7)
        assert summary(frozen, number)["hyperparameters"] == stock_summary(number)


def test_weights_of_another_activation_are_refused(batched, host):
    trials = [
        trial._replace(summary=trial.summary | {"activation": "tanh"})
        for trial in host.architecture.trials
    ]
    other = replace(host.architecture, trials=trials, replica_files=weight_files(batched))
    with pytest.raises(InputError, match="trained with sigmoid, but this replica's trial has tanh"):
        other.require_weights([1])


def test_the_host_engine_trains_trial_by_trial(host):
    assert host.batches([1, 2, 3], parallel=True) == [[1, 3], [2]]
    for number in (2, 3):
        draws = host.coefficients.measurements.draw([number])
        trainer = host.trainer(draws)
        trainer.hyperparametrizable = hand_over
        with pytest.raises(StopIteration) as stopped:
            host.results(trainer, draws)
        given, stock = stopped.value.args[0], stock_summary(number)
        assert not trainer.trials and given["epochs"] == stock["epochs"]
        assert given["optimizer"]["learning_rate"] == stock["learning_rate"]


def test_a_nan_replica_is_vetoed_and_stays_readable(host, tmp_path):
    coefficients, measurements = host.coefficients, host.coefficients.measurements
    draws, factors = measurements.draw([1, 2]), np.array([[1], [np.nan]])
    outcomes = coefficients.solved(
        lambda values: factors * measurements.t0_predictions, draws, measurements.fitted_split
    )
    alone = coefficients.t0_optima(draws.data[:1])
    np.testing.assert_allclose(outcomes[0].values, alone[0])

    def pdf(x):
        return factors[:, None] * np.ones(14) * (x * (1 - x))[:, None]

    replicas = [FittedReplica(outcome.values, np.ones(3), outcome.veto) for outcome in outcomes]
    writer = Writer(tmp_path, theory_description(), ["W"], None, None, measurements)
    writer.write(FittedBatch("host", draws, pdf, replicas, 0.0))
    assert [summary(tmp_path, n)["simu"]["veto"] for n in (1, 2)] == [None, "diverged"]
    assert postfit.vetoes(tmp_path, [2]) == {"diverged": 1}
    (path,) = tmp_path.glob("nnfit/replica_2/*.exportgrid")
    # As evolven3fit reads it, and as the built-in evolution does.
    assert np.isnan(ExportGrid(**quick_yaml_load(path)).pdfvalues).any()
    assert np.isnan(read_exportgrid(path).values).any()


def test_only_a_trial_that_needs_it_selects_the_host_engine(tmp_path):
    two, three = (read_fit_card(card_of(tmp_path, "a", {"number_of_trials": n})) for n in (2, 3))
    assert choose_engine(two, None) == ("batched", [])
    assert choose_engine(three, None) == ("host", ["'dropout' in 'trial_specs'"])


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        ({"number_of_trials": 4}, "has 3 finished trials after the first 1, and 4 are needed"),
        ({"override": {"epoch": 5}}, "trial_specs.override.epoch: unknown key. Did you mean"),
        ({"override": {"nodes_per_layer": [4, 9]}}, "in trial 4 of the scan, nodes_per_layer"),
    ],
)
def test_check_names_what_is_wrong(tmp_path, specs, message):
    text, status = check_card(card_of(tmp_path, "a", specs))
    assert status == 2 and message in text
