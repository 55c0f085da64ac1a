"""The paper's trained model. Every module here but `recipe` imports PyTorch."""
