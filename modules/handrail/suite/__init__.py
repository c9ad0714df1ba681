"""Running a project's tests so that the code's author has no say in the result. It knows nothing of runs."""
