#!/usr/bin/env python
from hpcreport.cli import main

if __name__ == "__main__":
    main()
