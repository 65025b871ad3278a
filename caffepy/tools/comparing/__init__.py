"""`caffepy compare`: a net against the blobs that another runtime has dumped."""
