"""From scores to a judgement, against what is normal for clean samples."""
