"""Many short files, loaded in shared frames and one transaction, with the result of loading them one by one.

Whatever might come out otherwise is left to the ordinary import, file by file.
"""
