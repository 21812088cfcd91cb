"""Answers one line of JSON with another: SmolVLM's greedy reply about an image, from transformers in 32-bit floats."""

import json
import sys

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

CHECKPOINT = "HuggingFaceTB/SmolVLM-256M-Instruct"


def main():
    torch.set_num_threads(int(sys.argv[1]))
    processor = AutoProcessor.from_pretrained(CHECKPOINT)
    model = AutoModelForImageTextToText.from_pretrained(CHECKPOINT, dtype=torch.float32)
    print(json.dumps("ready"), flush=True)
    for request in map(json.loads, sys.stdin):
        content = [{"type": "image"}, {"type": "text", "text": request["question"]}]
        prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        inputs = processor(text=prompt, images=[Image.open(request["image"])], return_tensors="pt")
        length = inputs["input_ids"].shape[1]
        written = model.generate(**inputs, max_new_tokens=request["max_tokens"], do_sample=False)[0, length:]
        text = processor.decode(written, skip_special_tokens=True)
        print(json.dumps({"text": text, "prompt_tokens": length}), flush=True)


if __name__ == "__main__":
    main()
