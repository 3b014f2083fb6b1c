# A method that does what a test tells it to.
module: scripted_method
act: fit
act_on_seed: null
level: 1.0
