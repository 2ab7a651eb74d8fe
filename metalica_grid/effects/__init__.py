"""What did each event do, and how do the groups differ?"""
