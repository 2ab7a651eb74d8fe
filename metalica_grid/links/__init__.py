"""Which feature moves which, directly?"""
