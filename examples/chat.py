"""Chats with SmolLM2-Instruct, or another model with its ChatML template, on the terminal.

python examples/chat.py "$(python -m bench.language.models smollm2-gqa-int4)"
"""

import argparse
import sys
from pathlib import Path

import ridgeline as rl
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
START, END = "<|im_start|>", "<|im_end|>"


def main() -> None:
    parser = argparse.ArgumentParser(description="Chats with a language model. Ctrl-D ends it.")
    add = parser.add_argument
    add("model", help="an ONNX decoder with a past and a present")
    add("--tokenizer", default=TOKENIZER, help="a tokenizer.json, or its repository on the hub")
    add("--system", default="You are a helpful assistant.")
    add("--temperature", type=float, default=0.3)
    add("--max-tokens", type=int, default=400)
    arguments = parser.parse_args()

    load = Tokenizer.from_file if Path(arguments.tokenizer).is_file() else Tokenizer.from_pretrained
    tokenizer = load(arguments.tokenizer)
    tokenizer.encode_special_tokens = True  # So that a marker which the user types stays text.
    start, end = tokenizer.token_to_id(START), tokenizer.token_to_id(END)
    if start is None or end is None:
        sys.exit(f"error: the tokenizer has no {START} and {END}; pass that of a ChatML model")

    def text(words: str) -> list[int]:
        return list(tokenizer.encode(words, add_special_tokens=False).ids)

    session = rl.Session(arguments.model)
    state = session.new_state()  # It remembers the conversation, so each turn brings only its own.
    while True:
        try:
            question = input("> ")
        except EOFError:
            return
        # The marker that ended the last answer is not in the state yet.
        prompt = [] if state.length > 0 else [start, *text(f"system\n{arguments.system}")]
        prompt += [end, *text("\n"), start, *text(f"user\n{question}")]
        prompt += [end, *text("\n"), start, *text("assistant\n")]
        stream = DecodeStream(skip_special_tokens=True)  # A character may take several tokens.
        try:
            for token in rl.generate(
                session,
                prompt,
                arguments.max_tokens,
                temperature=arguments.temperature,
                top_p=0.9,
                stop_tokens=end,
                state=state,
            ):
                print(stream.step(tokenizer, token) or "", end="", flush=True)
        except KeyboardInterrupt:
            pass  # It cuts the answer short, and the conversation goes on.
        except rl.ResourceError as error:
            print(f"\n[{error}]\n[Starting a new conversation.]", end="")
            state.reset()
        print()


if __name__ == "__main__":
    try:
        main()
    except rl.Error as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print()
