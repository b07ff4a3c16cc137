"""Reading the checkpoints that MIT released for Mirai, and those fine-tuned from them."""
