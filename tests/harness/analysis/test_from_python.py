import json

from evalmill import analysis
from tests.release import stored
from tests.support.in_process import evalmill, report_json


def test_python_gets_what_the_commands_print(tmp_path):
    path = stored.sweep_file("finished", tmp_path)
    assert analysis.report(path, k=[3]) == report_json(path, "--k", "3")
    printed = evalmill("compare", f"{path}:1", f"{path}:2", "--baseline", "--json").stdout
    assert analysis.compare(f"{path}:1", f"{path}:2", baseline=True) == json.loads(printed)
