"""Users' tables: images, boxes, outcomes and risk factors."""
