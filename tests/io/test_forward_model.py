from genoscan.io.forward_model import read_model

# As release 0.1.0 wrote it. Never edit this: users' files must still open.
VERSION_1 = """{"format": "genoscan forward model", "version": 1, "trait": "QT", "covariates": [],
"splits": [{"name": "snp17796", "level": 0, "chrom": "10", "position": 5730000, "ref": "A", "alt": "G",
"alt_frequency": 0.3079053373615307}, {"name": "snp26800", "level": 1, "chrom": "15", "position": 4500000, "ref": "A",
"alt": "G", "alt_frequency": 0.26370035193564606}],
"means": [-0.2932728010075569, -0.001940519097222233, 0.2296252467532467, 0.05345540650406499],
"sample_digests": ["0000fbaccfc71429", "002454951ecff6f7"]}"""


def test_a_model_of_the_first_release_opens_whole(tmp_path):
    (path := tmp_path / "model.json").write_text(VERSION_1)
    model = read_model(path)
    assert [(split.name, split.level, split.position) for split in model.splits] == [
        ("snp17796", 0, 5730000),
        ("snp26800", 1, 4500000),
    ]
    assert (model.trait, model.means[2], len(model.sample_digests)) == ("QT", 0.2296252467532467, 2)
