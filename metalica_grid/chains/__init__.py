"""Through what does an effect pass?"""
