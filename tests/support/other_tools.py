"""Files in the shapes that other evaluation tools write, with replies made up for `starter`."""

import json
import sys
import warnings

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

PROMPT = 'def digit_sum(n):\n    """The sum of its digits."""\n'
BODY = "    return sum(map(int, str(abs(n))))\n"
RIGHT, WRONG = f"def digit_sum(n):\n{BODY}", "def digit_sum(n):\n    return -1\n"
DATE = "2026-03-01T10-20-30.123456"


def jsonl(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def lm_eval_row(task_id, replies, share=1.0, *, doc=None, metric="pass@1", **more):
    """As for humaneval, unless the `doc` is another task's."""
    doc = doc or {"prompt": PROMPT, "entry_point": "digit_sum", "test": "def check(f): ..."}
    return {
        "doc_id": 0,
        "doc": {"task_id": task_id, **doc},
        "target": "check(digit_sum)",
        "arguments": {"gen_args_0": {"arg_0": PROMPT, "arg_1": {"until": ["\ndef"]}}},
        "resps": [replies],
        "filtered_resps": [[PROMPT + str(reply) for reply in replies]],
        "filter": "create_test",
        "metrics": [metric],
        metric: share,
        **more,
    }


def lm_eval_run(folder, task, *rows, model="org/coder"):
    folder.mkdir(exist_ok=True)
    results = {"results": {task: {}}, "configs": {task: {}}, "model_name": model}
    (folder / f"results_{DATE}.json").write_text(json.dumps(results, indent=2))
    return jsonl(folder / f"samples_{task}_{DATE}.jsonl", *rows)


def inspect_sample(task_id, content, value="C", *, epoch=1, stop_reason="stop", **more):
    choice = {"message": {"role": "assistant", "content": content}, "stop_reason": stop_reason}
    usage = {"input_tokens": 30, "input_tokens_cache_read": 10, "output_tokens": 20}
    return {
        "id": task_id,
        "epoch": epoch,
        "input": PROMPT,
        "output": {"model": "coder", "choices": [choice], "usage": usage},
        "scores": {"verify": {"value": value, "explanation": "AssertionError"}},
        "metadata": {},
        **more,
    }


def inspect_log(path, *samples, task="mine", status="success", method=None, **spec):
    """A .json log, or else the archive, with zstd as current releases use."""
    spec = {"task": task, "model": "vllm/coder", "created": "2026-03-01T10:20:30+00:00", **spec}
    header = {"version": 2, "status": status, "eval": spec, "plan": {}}
    if path.suffix == ".json":
        path.write_text(json.dumps({**header, "samples": samples}, indent=2))
        return path
    method = zipfile.ZIP_ZSTANDARD if method is None else method
    with zipfile.ZipFile(path, "w", method) as archive, warnings.catch_warnings(action="ignore"):
        archive.writestr("_journal/start.json", json.dumps({"version": 2, "eval": spec}))
        for each in samples:
            archive.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each))
        if status != "started":
            archive.writestr("header.json", json.dumps(header))
    return path


def batch_line(custom_id, body, status=200):
    response = {"status_code": status, "request_id": "r", "body": {"model": "gpt-x", **body}}
    return {"id": "batch_req_1", "custom_id": custom_id, "response": response, "error": None}


def chat(*contents, finish_reason="stop"):
    choices = [{"message": {"content": each}, "finish_reason": finish_reason} for each in contents]
    return {"choices": choices, "usage": {"prompt_tokens": 40, "completion_tokens": 20}}


def batch_error(custom_id):
    error = {"code": "batch_expired", "message": "Too late."}
    return {"id": "batch_req_2", "custom_id": custom_id, "response": None, "error": error}
