"""Physics and analysis. Nothing here imports TensorFlow, Keras or n3fit_simu."""
