"""Evidence, the reports that cite it, and the documents that they become."""
