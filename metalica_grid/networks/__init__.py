"""What do METALICA's learners find, and how does it unroll?"""
