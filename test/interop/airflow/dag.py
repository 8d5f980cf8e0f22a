"""The DAG `etl`, with one KubernetesPodOperator for each entry of $TASKS. As a program, it runs the DAG once."""

import json
import os

from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import DAG

with DAG("etl", schedule=None) as dag:
    for arguments in json.loads(os.environ.get("TASKS", "[]")):
        mapped = arguments.pop("expand", None)
        if mapped:
            KubernetesPodOperator.partial(**arguments).expand(**mapped)
        else:
            KubernetesPodOperator(**arguments)

if __name__ == "__main__":
    run = dag.test()
    tasks = {
        task.task_id + (f"({task.map_index})" if task.map_index >= 0 else ""): {
            "state": str(task.state),
            "tries": task.try_number,
            "result": task.xcom_pull(task_ids=task.task_id, map_indexes=task.map_index),
        }
        for task in run.get_task_instances()
    }
    with open(os.environ["OUTCOME"], "w") as file:
        json.dump({"runId": run.run_id, "state": str(run.state), "tasks": tasks}, file)
