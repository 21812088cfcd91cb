"""The built-in catalog. Only hashes of files that were downloaded and checked are pinned."""

from typing import Literal

from local_inference.delivery.manifest import MEGABYTE, ModelInfo, Requirements
from local_inference.delivery.names import HubReference
from local_inference.delivery.verify import Expected


class HubEntry(ModelInfo):
    """A model on the hub. With no `revision`, its size is approximate and its hashes come with the first install."""

    reference: HubReference
    download_bytes: int
    revision: str | None = None
    files: tuple[Expected, ...] = ()
    embeds: bool = False
    draft_model: str | None = None

    @property
    def size_bytes(self) -> int:
        return self.download_bytes

    @property
    def kind(self) -> Literal["chat", "embedding"]:
        return "embedding" if self.embeds else "chat"


def _entry(
    model_id: str,
    name: str,
    params: str,
    repo: str,
    megabytes: int,
    *,
    quant: str = "Q4_0",
    files: tuple[Expected, ...] = (),
    **fields: object,
) -> HubEntry:
    """Describes one model. `megabytes` is the size of the GGUF, and `files` the checkpoint that it is imported from."""
    checkpoint_bytes = sum(file.size for file in files)
    return HubEntry.model_validate(
        {
            "id": model_id,
            "version": 1,
            "display_name": name,
            "params": params,
            "quant": quant,
            "license": "Apache-2.0",
            "reference": HubReference(repo, quant=quant),
            "files": files,
            "download_bytes": checkpoint_bytes or megabytes * MEGABYTE,
            "requirements": Requirements.for_size(megabytes * MEGABYTE, checkpoint=checkpoint_bytes),
            **fields,
        }
    )


_SMOLLM2_SHARED = (
    Expected("generation_config.json", 132, "87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013"),
    Expected("special_tokens_map.json", 655, "2b7379f3ae813529281a5c602bc5a11c1d4e0a99107aaa597fe936c1e813ca52"),
    Expected("tokenizer.json", 2104556, "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"),
    Expected("tokenizer_config.json", 3764, "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"),
)
_SMOLLM2_135M = (
    Expected("config.json", 861, "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"),
    Expected("model.safetensors", 269060552, "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"),
    *_SMOLLM2_SHARED,
)
_SMOLLM2_1_7B = (
    Expected("config.json", 908, "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea"),
    Expected("model.safetensors", 3422777952, "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8"),
    *_SMOLLM2_SHARED,
)
_GRANITE_350M = (
    Expected("chat_template.jinja", 6418, "9524df67b77a7b25a2dfee898f75b316a157eb9d855b51e32aeac79d7c8a83ce"),
    Expected("config.json", 1764, "089690e22b9eafadcdd385afa5b6f3ea2446674ff5398c71df23be059d7c795d"),
    Expected("generation_config.json", 147, "7c04cb9d2ba771f7528fba5a7104999cdaf7566d02b5fbd58472829f62716177"),
    Expected("model.safetensors", 704786224, "21bc1ccaf0eb6a8a503addd93cb7422df71129de0a641a5525e4a665813b6dfc"),
    Expected("special_tokens_map.json", 579, "c08676c49fd7969a3130f72be6d4bf34da66aa484a6e21dffe359893a1bd5f2e"),
    Expected("tokenizer.json", 7153421, "e2bad66439538cb4d5a7580680932432ed9ece9d3b8577e675512bdf11599253"),
    Expected("tokenizer_config.json", 17659, "a5ec5daab12ba090a90f3dd169c8f9c275557013a87b9c1258dc7cb497a35c86"),
)
_SMOLLM3 = (
    Expected("chat_template.jinja", 5572, "a67c8ce5792ac7cabbdd2c00d55bcea8e5f634408502ac27473e5a02366cab39"),
    Expected("config.json", 1915, "c72b1031274ff4626e434d0019e88e95a767460135db9ee492eb80652b786af1"),
    Expected("generation_config.json", 182, "3458d62b3f9654f4bbe285223b0f4e5a1e67cae61c92bb6aeaadf04468bf9e01"),
    Expected(
        "model-00001-of-00002.safetensors",
        4966315264,
        "e5eed4113a925264c33e3cdf76cd9f547c06a207ef2270914a7274a2bf685ffd",
    ),
    Expected(
        "model-00002-of-00002.safetensors",
        1183919744,
        "6c3ad90646457295723e4da5ee8afac47006e20407b122df5174693dd8d68a43",
    ),
    Expected("model.safetensors.index.json", 26899, "e3a7254c086c4a78f95ad5864f435d165ffed1ed8998326ce5107b4423c15b76"),
    Expected("special_tokens_map.json", 289, "12403efb970f069ba62ddf3b66166a27254be4a198166b61ad1ee604bd3a4515"),
    Expected("tokenizer.json", 17208819, "7b6a500b662a34eb3f0374db856ba4ad7de4c81040571d78dc0d357238930005"),
    Expected("tokenizer_config.json", 50387, "59a64b39f05ee0acf7479bbccf99a44d9e481c1a4a494eb03838ae3c35eb29be"),
)
_SMOLVLM_256M = (
    Expected("chat_template.json", 516, "12462caec000542ca1bb73cd0ba25aaf320d90335fc46731fa6a8355ea34bd26"),
    Expected("config.json", 7353, "b70fb4bfde88df9eeebc9d8ff523733b8bf70d6c9b06c610325960e06ae9db52"),
    Expected("generation_config.json", 136, "067a2a54e5f87162ecac6e0e911cc4665fc8f7f3324794ecbac0f76badb56636"),
    Expected("model.safetensors", 513028808, "74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e"),
    Expected("preprocessor_config.json", 486, "6cb6e36d6fcb88ca1502c4a26750715dc3e7dedddc9a8f17b27d8d167d1457e7"),
    Expected("processor_config.json", 68, "e7bff42da73ae9eec9042ef20e066e11f1ee20f025358ff79131e3c0fb549b46"),
    Expected("special_tokens_map.json", 1069, "aa0ff906077086dfa9734a7f97f68c825877a48f9468807be65504495cdeef09"),
    Expected("tokenizer.json", 3548256, "5ece781dc8d2b2f3e2f289ca0ae50b17cfc27dd27bfe7971bb8241e0b964331a"),
    Expected("tokenizer_config.json", 28336, "8a68fb58021bc3df79d70f3d5fa79d2e709083872be1f6965cc9bcd12f3ba66a"),
)
_MINILM = (
    Expected("1_Pooling/config.json", 190, "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23"),
    Expected("config.json", 612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
    Expected("model.safetensors", 90868376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
    Expected("modules.json", 349, "84e40c8e006c9b1d6c122e02cba9b02458120b5fb0c87b746c41e0207cf642cf"),
    Expected("sentence_bert_config.json", 53, "fc1993fde0a95c24ec6c022539d41cf6e2f7c9721e5415d6fb6897472a9cd4b7"),
    Expected("tokenizer.json", 466247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
)

BUILTIN_MODELS = (
    _entry("qwen3.5-0.8b", "Qwen3.5 0.8B", "0.8B", "unsloth/Qwen3.5-0.8B-GGUF", 484),
    _entry("qwen3.5-2b", "Qwen3.5 2B", "2B", "unsloth/Qwen3.5-2B-GGUF", 1159, recommended=True),
    _entry("qwen3.5-4b", "Qwen3.5 4B", "4B", "unsloth/Qwen3.5-4B-GGUF", 2464),
    _entry(
        "lfm2.5-1.2b",
        "LFM2.5 1.2B",
        "1.2B",
        "LiquidAI/LFM2.5-1.2B-Instruct-GGUF",
        664,
        license="LFM Open License v1.0",
    ),
    _entry("gemma-4-e2b", "Gemma 4 E2B", "E2B", "unsloth/gemma-4-E2B-it-GGUF", 2963, quant="Q4_K_M"),
    _entry("granite-4.0-micro", "Granite 4.0 Micro", "3B", "ibm-granite/granite-4.0-micro-GGUF", 2002, quant="Q4_K_M"),
    _entry(
        "granite-4.0-350m",
        "Granite 4.0 350M",
        "350M",
        "ibm-granite/granite-4.0-350m",
        361,
        quant="Q8_0",
        revision="bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2",
        files=_GRANITE_350M,
    ),
    _entry(
        "smollm3-3b",
        "SmolLM3 3B",
        "3B",
        "HuggingFaceTB/SmolLM3-3B",
        1722,
        revision="fcdab600285a1a9288ed2b08a38e2499bb9cca79",
        files=_SMOLLM3,
    ),
    _entry(
        "smollm2-135m",
        "SmolLM2 135M",
        "135M",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        138,
        quant="Q8_0",
        revision="12fd25f77366fa6b3b4b768ec3050bf629380bac",
        files=_SMOLLM2_135M,
    ),
    _entry(
        "smollm2-1.7b",
        "SmolLM2 1.7B",
        "1.7B",
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        945,
        revision="31b70e2e869a7173562077fd711b654946d38674",
        files=_SMOLLM2_1_7B,
        draft_model="smollm2-135m",
    ),
    _entry(
        "smolvlm-256m",
        "SmolVLM 256M",
        "256M",
        "HuggingFaceTB/SmolVLM-256M-Instruct",
        266,
        quant="Q8_0",
        revision="d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
        files=_SMOLVLM_256M,
    ),
    _entry(
        "all-minilm-l6-v2",
        "all-MiniLM-L6-v2 (embeddings)",
        "23M",
        "sentence-transformers/all-MiniLM-L6-v2",
        44,
        quant="F16",
        revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        files=_MINILM,
        embeds=True,
    ),
)
