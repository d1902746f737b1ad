"""The diffusion, VAE and GAN samplers, each bound to one window."""
