# The whole pipeline in minutes, on the model-written sample: the defaults of base.yaml.
{}
