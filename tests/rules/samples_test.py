def test_the_attribute_reaches_the_plugin(pytestconfig):
    assert int(pytestconfig.getoption("--tessera-samples")) == 3
