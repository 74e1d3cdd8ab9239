import weir

app = weir.App()


@app.task
def python(payload: int) -> int:
    return payload
