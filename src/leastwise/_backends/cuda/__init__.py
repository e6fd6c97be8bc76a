"""What the CuPy backend needs beyond CuPy's arrays. Importing these does not import CuPy."""
