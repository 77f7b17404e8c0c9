"""The Parquet store: its layout, how it is written safely, and how it is opened."""
