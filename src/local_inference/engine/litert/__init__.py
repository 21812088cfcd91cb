"""The engine over LiteRT-LM, which runs `.litertlm` files. It needs the `litert` extra."""
