"""What did each treatment do, when and to whom, and how do the groups differ?"""
