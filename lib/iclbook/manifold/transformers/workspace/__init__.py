"""The paper's trained model. Only `recipe` and `pretrained` import without PyTorch."""
