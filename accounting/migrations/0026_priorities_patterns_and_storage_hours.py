import django.core.validators
from django.db import migrations, models

import scheduler.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0025_formulas_by_size"),
        ("accounting", "0025_journal_layouts"),
    ]

    operations = [
        migrations.AddField(
            model_name="allocation",
            name="excepting",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: no names such as *-paid.",
                max_length=1000,
                verbose_name="except",
            ),
        ),
        migrations.AddField(
            model_name="allocation",
            name="factors",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For storage-hours, such as flash=10, home=0. Other file systems count 1.",
                max_length=1000,
            ),
        ),
        migrations.AddField(
            model_name="allocation",
            name="matching",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: only names such as lab-*, phys?.",
                max_length=1000,
            ),
        ),
        migrations.AddField(
            model_name="allocation",
            name="priority",
            field=models.SmallIntegerField(
                blank=True,
                default=0,
                help_text="The lower is drawn first. This goes before the other orders of drawing.",
                validators=[
                    django.core.validators.MinValueValidator(-9999),
                    django.core.validators.MaxValueValidator(9999),
                ],
            ),
        ),
        migrations.AddField(
            model_name="historicalallocation",
            name="excepting",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: no names such as *-paid.",
                max_length=1000,
                verbose_name="except",
            ),
        ),
        migrations.AddField(
            model_name="historicalallocation",
            name="factors",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For storage-hours, such as flash=10, home=0. Other file systems count 1.",
                max_length=1000,
            ),
        ),
        migrations.AddField(
            model_name="historicalallocation",
            name="matching",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: only names such as lab-*, phys?.",
                max_length=1000,
            ),
        ),
        migrations.AddField(
            model_name="historicalallocation",
            name="priority",
            field=models.SmallIntegerField(
                blank=True,
                default=0,
                help_text="The lower is drawn first. This goes before the other orders of drawing.",
                validators=[
                    django.core.validators.MinValueValidator(-9999),
                    django.core.validators.MaxValueValidator(9999),
                ],
            ),
        ),
        migrations.AddField(
            model_name="historicalstorageallocation",
            name="excepting",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: no names such as *-paid.",
                max_length=1000,
                verbose_name="except",
            ),
        ),
        migrations.AddField(
            model_name="historicalstorageallocation",
            name="matching",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: only names such as lab-*, phys?.",
                max_length=1000,
            ),
        ),
        migrations.AddField(
            model_name="storageallocation",
            name="excepting",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: no names such as *-paid.",
                max_length=1000,
                verbose_name="except",
            ),
        ),
        migrations.AddField(
            model_name="storageallocation",
            name="matching",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: only names such as lab-*, phys?.",
                max_length=1000,
            ),
        ),
        migrations.AlterField(
            model_name="allocation",
            name="every",
            field=models.CharField(
                blank=True,
                choices=[
                    ("month", "month"),
                    ("quarter", "quarter"),
                    ("half-year", "half-year"),
                    ("year", "year"),
                ],
                help_text="Counted from the first day. Nothing carries over.",
                max_length=9,
                verbose_name="renews every",
            ),
        ),
        migrations.AlterField(
            model_name="allocation",
            name="unit",
            field=models.CharField(
                choices=[
                    ("su", "service units"),
                    ("money", "money"),
                    ("storage-hours", "storage-hours (TB-hours)"),
                ],
                default="su",
                max_length=13,
            ),
        ),
        migrations.AlterField(
            model_name="historicalallocation",
            name="every",
            field=models.CharField(
                blank=True,
                choices=[
                    ("month", "month"),
                    ("quarter", "quarter"),
                    ("half-year", "half-year"),
                    ("year", "year"),
                ],
                help_text="Counted from the first day. Nothing carries over.",
                max_length=9,
                verbose_name="renews every",
            ),
        ),
        migrations.AlterField(
            model_name="historicalallocation",
            name="unit",
            field=models.CharField(
                choices=[
                    ("su", "service units"),
                    ("money", "money"),
                    ("storage-hours", "storage-hours (TB-hours)"),
                ],
                default="su",
                max_length=13,
            ),
        ),
    ]
