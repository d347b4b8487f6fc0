"""Growing a recording to more ranks, by weak scaling.

Each recorded rank becomes a list of actions (`parts`). The messages and communicators are fitted to a pattern
(`patterns`), which says whose part each new rank plays and who its partners are. `program` plays those parts.
"""
