"""How well and how fast the monitors judge: python -m benchmarks.monitors"""
