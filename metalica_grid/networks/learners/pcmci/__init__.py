"""PCMCI and PCMCI+, with compiled independence tests."""
