"""FastAPI around River's logistic regression, on uvicorn. It is started like the service."""

import json
import os
from dataclasses import replace

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel, create_model
from river import linear_model, preprocessing

from benchmarks.service.workloads import STANDARD

KINDS = STANDARD.settings()["features"]
NUMERIC = [name for name, kind in KINDS.items() if kind == "numeric"]
CATEGORICAL = [name for name in KINDS if name not in NUMERIC]
Event = create_model(
    "Event", id=str, **dict.fromkeys(NUMERIC, float), **dict.fromkeys(CATEGORICAL, str)
)


class Prediction(BaseModel):
    id: str
    prediction: str
    probabilities: dict[str, float]


app, scaler, model = FastAPI(), preprocessing.StandardScaler(), linear_model.LogisticRegression()


def features(event):
    x = scaler.transform_one({name: event[name] for name in NUMERIC})
    return x | {(name, event[name]): 1.0 for name in CATEGORICAL}


@app.post("/score")
async def score(event: Event) -> Prediction:
    p = model.predict_proba_one(features(vars(event)))
    chances = {"class0": p[False], "class1": p[True]}
    return Prediction(id=event.id, prediction=max(chances, key=chances.get), probabilities=chances)


if __name__ == "__main__":
    for _, value in replace(STANDARD, events=5_000).records():
        example = json.loads(value)
        scaler.learn_one({name: example[name] for name in NUMERIC})
        model.learn_one(features(example), example["y"] == "class1")
    uvicorn.run(app, port=int(os.environ["STREAM_NB_HTTP__PORT"]), access_log=False)
