"""Training for any modality: plain, or on the least influential elements."""
