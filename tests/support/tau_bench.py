"""Replays tau-bench's airline conversations as agent runs: one run for each turn of the customer's."""

import json

import spangate
from tests.support.data import DATA
from tests.support.providers import completion, gpt


def conversations():
    lines = (DATA / "agent-runs" / "tau-bench-airline-trajectories.jsonl").read_text().splitlines()
    return [json.loads(line)["messages"] for line in lines]


def replay(messages, session_id):
    """The recordings have no usage, so the counts here are made up from the length of the text."""

    def model(request):
        sent = json.loads(request.content)["messages"]
        said = messages[len(sent)]
        usage = {"prompt_tokens": len(json.dumps(sent)) // 4, "completion_tokens": len(json.dumps(said)) // 4}
        reason = "tool_calls" if said.get("tool_calls") else "stop"
        return completion(said=said, finish_reason=reason, usage=usage, model="gpt-4o-2024-05-13")

    client, history = gpt(model), messages[:1]

    def upcoming():
        return messages[len(history)]["role"] if len(history) < len(messages) else None

    @spangate.agent("airline_agent")
    def reply(message):
        history.append({"role": "user", "content": message})
        answer = None
        while upcoming() == "assistant":
            answer = client.chat.completions.create(model="gpt-4o", messages=history).choices[0].message
            history.append(answer)
            for call in answer.tool_calls or ():
                with spangate.tool(call.function.name, arguments=json.loads(call.function.arguments)) as tool:
                    history.append(messages[len(history)])
                    tool.set_result(history[-1]["content"])
        return answer and answer.content

    with spangate.context(session_id=session_id):
        while upcoming() == "user":
            reply(messages[len(history)]["content"])
    assert len(history) == len(messages)
