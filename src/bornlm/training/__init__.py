"""From sequences to a trained model. `api.train` is the way in."""
