"""Convolutions and matrix products by cuDNN and cuBLASLt, through their C interfaces."""
